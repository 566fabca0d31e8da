"""This package makes copies of a project for an agent to work in, and brings the work back as changes or as a
branch.
"""
