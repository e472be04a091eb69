"""What every front end shows, worked out once. Front ends add only colour and layout."""
