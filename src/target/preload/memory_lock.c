/* Keeps the arena from standing in the way of mlockall(), which counts all that a process has mapped. */
#include "target/preload/services.h"
#include "target/probe/process.h"

EXPORTED int mlockall(int flags)
{
    judder_hooks_table();
    const struct session *session = judder_process_current_session();
    if (session && flags & MCL_CURRENT)
        judder_view_shrink(session->view);
    int rc = NEXT(mlockall)(flags);
    if (session && !rc)
        judder_view_unlock(session->view);
    return rc;
}
