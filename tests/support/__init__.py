"""This package has the stand-ins that the tests share, such as a model server, an editor, and a daemon with a private
home.
"""
