"""The arrays that transport and fabric share during a simulation."""
