#include "record/sources/requests/listening.h"

#include "base/units.h"
#include "os/cpu_time.h"
#include "os/tcp_diag.h"
#include "record/sources/requests/socket_scan.h"

#include <netinet/in.h>
#include <unistd.h>

/* Most servers listen soon after they start. */
#define SHORTEST_PERIOD_NS (8 * MILLISECOND_NS)
#define LONGEST_PERIOD_NS (250 * MILLISECOND_NS)
#define NEWS_DELAY_NS (2 * SECOND_NS) /* of a new process */
#define BURST_NS (10 * MILLISECOND_NS)

enum {
    AGE_DIVISOR = 16,
    SHARE_DIVISOR = 1000,
};

bool listening_is_due(const struct listening *listening, int64_t now_ns)
{
    int64_t period_ns = (listening->checked_ns - listening->first_ns) / AGE_DIVISOR;
    return !listening->is_unknowable && now_ns >= time_budget_opens_ns(&listening->budget) &&
           now_ns - listening->checked_ns >= MIN(MAX(period_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

static void list_listeners(struct listening *listening, pid_t root, int64_t now_ns)
{
    tcp_socket_array listeners = {0};
    int diag = tcp_diag_open(root);
    if (diag >= 0) {
        listening->is_unknowable = !tcp_diag_list(diag, AF_INET, false, &listeners);
        tcp_diag_list(diag, AF_INET6, false, &listeners);
        close(diag);
    }
    struct map inodes = {0};
    array_each (listener, &listeners) {
        map_put(&inodes, listener->inode, true);
        listening->changed_ns = map_get(&listening->inodes, listener->inode) ? listening->changed_ns : now_ns;
    }
    map_free(&listening->inodes);
    listening->inodes = inodes;
    array_free(&listeners);
}

bool listening_check(struct listening *listening, pid_t root, const pid_array *pids, int64_t now_ns)
{
    int64_t cpu_ns = cpu_time_of_caller(), earlier_ns = listening->checked_ns;
    listening->first_ns = listening->first_ns ?: now_ns;
    listening->checked_ns = now_ns;
    list_listeners(listening, root, now_ns);
    if (listening->changed_ns == now_ns)
        map_free(&listening->cleared);
    bool listens = false;
    array_each (pid, pids) {
        if (listens || !listening->inodes.count || earlier_ns - listening->changed_ns > NEWS_DELAY_NS)
            break;
        listens =
            !map_get(&listening->cleared, (uint64_t)*pid) && process_has_socket(*pid, &listening->inodes);
        map_put(&listening->cleared, (uint64_t)*pid, true);
    }
    listening->budget = (struct time_budget){BURST_NS, SHARE_DIVISOR, listening->budget.repaid_ns};
    time_budget_spend(&listening->budget, now_ns, cpu_time_of_caller() - cpu_ns);
    return listens;
}

void listening_free(struct listening *listening)
{
    map_free(&listening->inodes);
    map_free(&listening->cleared);
}
