"""Questions about other data: simulated, partial, or still to come."""
