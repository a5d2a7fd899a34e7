"""Generates Arm's conformance suite, runs it on tosa-jit and has Arm's verifier judge the results."""
