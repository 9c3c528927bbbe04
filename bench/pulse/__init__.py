import pulse._public  # noqa: F401 (the package imports these on first use, which no timing should include)
