"""What training writes and serving loads: the manifest, versions and upgrades."""
