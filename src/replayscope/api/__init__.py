"""What `import replayscope` gives, with a module for each job.

It is thin. It may use every package but the front ends, and imports tables, HTML and HTTP only
when they are used.
"""
