"""Patches speak of the network as it was before them, so a patched spec is expanded again.

places     each step's place, which lasts from one expansion to the next and keeps its name
search     finds the steps of a finished tree that a patch is for
matching   attaches the patches to those steps' places, one round at a time
patcher    applies the attached patches while the next tree is built
"""
