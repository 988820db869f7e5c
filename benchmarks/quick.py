"""The headline benchmarks, in under five minutes and without PyTorch."""

import hidden_state
import speed
import versus_jax
import versus_planners

speed.engines()
versus_jax.main(many_seeds=False)
versus_planners.main(["random", "grid"], peers=["QuantEcon"])
hidden_state.solving(files=[])
