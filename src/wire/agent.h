/* What all agents inside runtimes have in common. */
#ifndef JUDDER_WIRE_AGENT_H
#define JUDDER_WIRE_AGENT_H

#define WIRE_AGENT_THREAD "judder:agent" /* the name of an agent's own thread, which gets no track */

/* The first word in the body of a WIRE_AGENT record. */
enum wire_agent {
    WIRE_JAVA_AGENT,
};

#endif
