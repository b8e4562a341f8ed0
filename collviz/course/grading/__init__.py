"""Grading a folder of students' notebooks."""
