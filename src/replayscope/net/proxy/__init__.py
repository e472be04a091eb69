"""Stands between an app and its server: to record, to replay, or one and then the other.

It writes and reads the frames of `dialects.traffic`, and folds nothing.
"""
