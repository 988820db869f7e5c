"""Features, regressors, clustering, a support vector machine and a network.

Nothing here knows of reinforcement learning. Points are the rows of a float64 array.
"""
