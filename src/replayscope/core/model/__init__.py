"""What decoders hand over and what the fold makes of it: events, blocks, frames and facts."""
