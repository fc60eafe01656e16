"""What a study stores, and how it is read, checked and added to."""
