/* A team of threads that shares out the jobs of one kernel at a time. */
#ifndef SENTCNN_TEAM_H
#define SENTCNN_TEAM_H

#include <stddef.h>

#define MAX_THREADS 64

/* Wherever a team is asked for, NULL means the calling thread alone. */
typedef struct Team Team;

/* Does job number `job`. `thread` is below `team_size`, and picks the thread's scratch space. */
typedef void (*Work)(const void *context, ptrdiff_t job, int thread);

/* The calling thread and up to `threads` - 1 helpers. NULL if memory runs out. */
Team *new_team(int threads);
void close_team(Team *team);
int team_size(const Team *team);

/* Do jobs 0 to `jobs` - 1, and return when all are done. Each thread takes the next job when it is
 * free, so a slow or busy core simply takes fewer. */
void run_jobs(Team *team, Work work, const void *context, ptrdiff_t jobs);

#endif
