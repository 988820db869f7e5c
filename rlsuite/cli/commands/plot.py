from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.io.files import check_output


def plot(
    run: Annotated[
        Path | None, Argument(help="A run's folder. Without one, the optimum of --env is drawn.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="A .png or .svg file.")] = Path("policy.png"),
    x: Annotated[
        str | None, Option(metavar="PART", help="The state variable on the x axis.")
    ] = None,
    y: Annotated[
        str | None, Option(metavar="PART", help="The state variable on the y axis.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="PART=VALUE", help="Show one value of a variable, or a range such as [12,21]."
        ),
    ] = None,
    env: Annotated[
        str | None,
        Option(help="A world to solve, or a run's environment if it comes from a module."),
    ] = None,
    gamma: options.Gamma = None,
    env_set: options.EnvSet = None,
    agent: options.RunAgent = None,
    wrapper: options.RunWrapper = None,
    force: options.Force = False,
) -> None:
    """Draw a policy and its values as heat maps."""
    import rlsuite
    from rlsuite.cli import offline
    from rlsuite.cli.output import stdout_reserved
    from rlsuite.io.files import replacing
    from rlsuite.models.pomdp import observes_in_part

    check_output(out, [".png", ".svg"], force=force)
    limits = options.assignments("--where", where)
    with stdout_reserved():
        if run is not None:
            if gamma is not None or env_set:
                raise RlsuiteError("a run has its own settings; drop --gamma and --env-set")
            player, world, _ = offline.trained_player(run, agent, env, wrapper)
            with blaming(type(player)):
                figure = rlsuite.plot_policy(player, world, x=x, y=y, where=limits)
        elif env is None or agent or wrapper:
            raise RlsuiteError("give a run's folder, or only a world, as in --env car-rental")
        else:
            world = rlsuite.make_env(env, **options.assignments("--env-set", env_set))
            if observes_in_part(mdp := rlsuite.MDP.from_env(world, gamma)):
                raise RlsuiteError(f"{env} hides its state; draw its policy with: solve --plot")
            best = rlsuite.solve(mdp)
            figure = rlsuite.plot_policy(best, world, x=x, y=y, where=limits)
    with replacing(out) as file:
        file.write(figure.as_bytes(out.suffix.lower()[1:]))
    print(f"Wrote {out}")
