"""What is simulated, as checked values: settings, topology and traffic."""
