"""Row-by-row feature selection on tables: the estimators and the recipes that train them."""
