/* A shared object with no descriptor. CALLEE names a function that exists in one build of it, and not in the other. */
int CALLEE(void);

int call(void) { return CALLEE(); }
