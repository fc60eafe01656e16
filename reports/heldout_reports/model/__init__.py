"""What a report is made from, and its JSON form."""
