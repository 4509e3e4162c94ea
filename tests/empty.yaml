env:
algorithm:
