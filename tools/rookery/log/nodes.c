/* nodes.c: see nodes.h. The numbering is the whole command's, since a pid is printed without its
 * reader. */
#include "log/nodes.h"

#include "support.h"

#include <string.h>

enum {
    OWN_NODES = 1 << 12,
    LENT_NODES = FOREIGN_NODE - OWN_NODES
};

typedef struct {
    uint32_t pe; /* zero while it is vacant */
    bool kept;
} loan;

static struct {
    loan loans[LENT_NODES];
    rk__table by_pe; /* to the node */
    size_t next, kept;
    bool warned;
} nodes;

static loan *vacate_next(void) {
    if (nodes.kept == LENT_NODES)
        fatal("the logs of at most %d PEs can be merged", FOREIGN_NODE);
    loan *found;
    do
        found = &nodes.loans[nodes.next++ % LENT_NODES];
    while (found->kept);
    if (found->pe == 0)
        return found;
    if (!nodes.warned)
        warning("more than %d PEs are named, so totals may put an early process on a later PE; "
                "--from and --to read a part",
                FOREIGN_NODE);
    nodes.warned = true;
    rk__table_remove(&nodes.by_pe, rk__table_find(&nodes.by_pe, found->pe));
    return found;
}

uint32_t node_of_pe(uint32_t pe, bool keep) {
    if (pe < OWN_NODES)
        return pe;
    uint32_t node = (uint32_t)table_get(&nodes.by_pe, pe);
    if (node == 0) {
        loan *made = vacate_next();
        made->pe = pe;
        *table_slot(&nodes.by_pe, pe) = node = OWN_NODES + (uint32_t)(made - nodes.loans);
    }
    loan *held = &nodes.loans[node - OWN_NODES];
    nodes.kept += keep && !held->kept;
    held->kept |= keep;
    return node;
}

uint32_t pe_of_node(uint32_t node) {
    return node < OWN_NODES || node >= FOREIGN_NODE ? node % FOREIGN_NODE
                                                    : nodes.loans[node - OWN_NODES].pe;
}

void nodes_forget(void) {
    rk__table_clear(&nodes.by_pe);
    memset(nodes.loans, 0, rk__min(nodes.next, LENT_NODES) * sizeof(loan));
    nodes.next = nodes.kept = 0;
    nodes.warned = false;
}
