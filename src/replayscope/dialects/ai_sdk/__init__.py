"""The AI SDK's UI message stream: its events, and the history that its requests carry."""
