LAUNCH_SECONDS = 120
def require_small(program, args): pass
