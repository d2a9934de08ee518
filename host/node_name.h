/* What this node is called in all that we write. */
#pragma once

#define NODE_NAME_VARIABLE "PERFGAUGE_HOSTNAME"

/* This node's name: that variable, or else as `hostname` prints it, or else "localhost". */
struct node_name {
    char text[65];
};
struct node_name node_name_read(void);
