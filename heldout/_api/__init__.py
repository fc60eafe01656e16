"""The API, one module per verb. Users import its names from `heldout`."""
