/*
 * The process that keeps an agent running for gmond. The module starts it while gmond is still
 * root, and it stays root, so it can replace an agent that dies or hangs after gmond has dropped
 * its privileges.
 *
 * It first tells the module the socket and the catalogue, or what is wrong with the config. It
 * starts nothing until the module says go, which `gmond -m` never does.
 */
#pragma once

/* The exit status by which an agent tells its keeper not to restart it. */
enum {
    KEEPER_AGENT_NOT_NEEDED = 75
};

/* Talks to the module on `channel_fd`. `config_path` may be NULL. */
int keeper_run(int channel_fd, const char *config_path, const char *gmond_user);
