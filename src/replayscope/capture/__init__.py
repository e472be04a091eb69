"""What is on disk: files, HAR, the recording, notes, and safe output."""
