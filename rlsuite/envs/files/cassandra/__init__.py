"""Cassandra's .pomdp format."""

from rlsuite.envs.files.cassandra.reading import read

__all__ = ["read"]
