"""Recognises an input, and routes its frames through their dialects into folds."""
