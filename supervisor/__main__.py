"""`python -m stallscope`."""

from .cli.main import main

main()
