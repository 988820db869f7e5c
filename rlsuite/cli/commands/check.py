from typing import Annotated

from typer import Argument, Exit, Option

from rlsuite.cli import options


def check(
    agent: Annotated[str, Argument(help=options.AGENT_HELP)],
    env: Annotated[str, Option(help="The environment to try it on.")] = "grid4x3",
    agent_set: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Test an agent's interface, and check what it learns in two tiny worlds."""
    from rlsuite.cli.output import as_json_text, stdout_reserved
    from rlsuite.runs.contract import check_agent
    from rlsuite.terminal import columns

    with stdout_reserved():
        findings = check_agent(agent, env, options.assignments("--set", agent_set))
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        print(as_json_text({"ok": not failed, "checks": [each._asdict() for each in findings]}))
    else:
        lines = [(f.status, f.name + (f": {f.detail}" if f.detail else "")) for f in findings]
        print(columns(lines, indent=""))
        doubt = ", but does not learn as it should" * any(f.status == "warning" for f in findings)
        verdict = f"fails {failed} of the checks" if failed else f"keeps the contract{doubt}"
        print(f"\n{agent} {verdict}.")
    raise Exit(1 if failed else 0)
