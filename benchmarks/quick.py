"""The headline benchmarks, in under five minutes and without PyTorch."""

import hidden_state
import speed
import versus_jax
import versus_quantecon

speed.engines()
versus_jax.main(many_seeds=False)
versus_quantecon.main(sides=[300])
hidden_state.solving(files=[])
