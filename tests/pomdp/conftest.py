from tests.mdp.conftest import plain_tables

__all__ = ["plain_tables"]
