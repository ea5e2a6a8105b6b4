"""The jobs that the estimators and the commands share."""
