"""What the streams from a backend to a browser share: AG-UI and the AI SDK build on it."""
