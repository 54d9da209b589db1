"""What pyproject.toml cannot say: it finds packages only under their own folders' names."""

from setuptools import find_packages, setup

_BESIDE = ("kernels", "recipes", "templates")

setup(packages=["stallscope", *(f"stallscope.{name}" for name in (*find_packages("supervisor"), *_BESIDE))])
