"""What an explorer knows and does, with no screen."""
