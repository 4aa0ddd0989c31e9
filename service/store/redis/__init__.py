"""The store for several machines: Redis, alone or as a Cluster."""
