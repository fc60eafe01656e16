"""The parts of a report, as plain data and sentences."""
