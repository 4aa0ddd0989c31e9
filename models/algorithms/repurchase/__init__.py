"""Which products are bought again, and when: coffee comes back, and a tent does not."""
