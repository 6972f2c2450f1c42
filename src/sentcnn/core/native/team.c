/* The team's threads never hold the GIL. Python only lends its portable threads and locks. */
#include <Python.h>
#include <stdlib.h>

#include "kernels.h"

#ifdef _MSC_VER
typedef volatile long Atomic;
#define atomic_get(atomic) _InterlockedOr(atomic, 0)
#define atomic_swap(atomic, value) _InterlockedExchange(atomic, value)
#define atomic_add(atomic, value) _InterlockedExchangeAdd(atomic, value) /* gives the old value */
#else
typedef long Atomic;
#define atomic_get(atomic) __atomic_load_n(atomic, __ATOMIC_SEQ_CST)
#define atomic_swap(atomic, value) __atomic_exchange_n(atomic, value, __ATOMIC_SEQ_CST)
#define atomic_add(atomic, value) __atomic_fetch_add(atomic, value, __ATOMIC_SEQ_CST)
#endif

#ifdef _WIN32
#include <windows.h>
#define yield_core() SwitchToThread()
#else
#include <sched.h>
#define yield_core() sched_yield()
#endif

/* Waking a thread takes as long as a short job. So a thread that must wait polls this many times,
 * a fraction of a millisecond, before it sleeps. Between polls it offers its core to others. */
#define POLLS 500

typedef struct {
    Team *team;
    int number; /* 0 is the caller of `run_jobs` */
    Atomic is_asleep;
    PyThread_type_lock alarm; /* held, except to wake the thread */
} Member;

struct Team {
    Work work;
    const void *context;
    Size jobs;
    Atomic unclaimed;  /* jobs; it may fall below zero */
    Atomic unfinished; /* jobs */
    Atomic is_busy;
    Atomic is_closed;
    Atomic owners; /* the helpers and the team's maker: the last to leave frees the team */
    int size;
    Member members[MAX_THREADS];
};

static int is_needed(Team *team) {
    return atomic_get(&team->unclaimed) > 0 || atomic_get(&team->is_closed);
}

static int is_finished(Team *team) {
    return atomic_get(&team->unfinished) == 0;
}

static void wait_until(int (*condition)(Team *), Member *member) {
    for (int poll = 0; poll < POLLS; poll++) {
        if (condition(member->team)) return;
        yield_core();
    }
    while (!condition(member->team)) {
        atomic_swap(&member->is_asleep, 1);
        /* Check again, as a `wake` before the flag was set did nothing. If the flag has been
         * cleared since, the alarm is being released, and must be taken back. */
        if (condition(member->team) && atomic_swap(&member->is_asleep, 0)) return;
        PyThread_acquire_lock(member->alarm, WAIT_LOCK);
    }
}

static void wake(Member *member) {
    if (atomic_swap(&member->is_asleep, 0)) PyThread_release_lock(member->alarm);
}

static void take_jobs(Member *member) {
    Team *team = member->team;
    while (atomic_get(&team->unclaimed) > 0) {
        long unclaimed = atomic_add(&team->unclaimed, -1);
        if (unclaimed <= 0) return;
        /* `run_jobs` cannot return before this job is done, so the team's fields are stable. */
        team->work(team->context, team->jobs - unclaimed, member->number);
        if (atomic_add(&team->unfinished, -1) == 1) wake(&team->members[0]);
    }
}

static void leave(Team *team) {
    if (atomic_add(&team->owners, -1) > 1) return;
    for (int i = 0; i < MAX_THREADS && team->members[i].alarm; i++) {
        PyThread_free_lock(team->members[i].alarm);
    }
    free(team);
}

static void run_helper(void *argument) {
    Member *member = argument;
    flush_denormals();
    while (!atomic_get(&member->team->is_closed)) {
        take_jobs(member);
        wait_until(is_needed, member);
    }
    leave(member->team);
}

Team *new_team(int threads) {
    Team *team = calloc(1, sizeof(Team));
    if (!team) return NULL;
    team->owners = 1;
    while (team->size < MIN(threads, MAX_THREADS)) {
        Member *member = &team->members[team->size];
        *member = (Member){.team = team, .number = team->size, .alarm = PyThread_allocate_lock()};
        if (!member->alarm) break;
        PyThread_acquire_lock(member->alarm, WAIT_LOCK);
        if (member->number > 0) {
            atomic_add(&team->owners, 1);
            if (PyThread_start_new_thread(run_helper, member) == (unsigned long)-1) {
                atomic_add(&team->owners, -1);
                break; /* a smaller team gives the same results */
            }
        }
        team->size++;
    }
    if (team->size > 0) return team;
    leave(team);
    return NULL;
}

void close_team(Team *team) {
    atomic_swap(&team->is_closed, 1);
    for (int i = 1; i < team->size; i++) {
        wake(&team->members[i]);
    }
    leave(team);
}

int team_size(const Team *team) {
    return team ? team->size : 1;
}

void run_jobs(Team *team, Work work, const void *context, Size jobs) {
    int can_share = team_size(team) > 1 && jobs > 1 && !atomic_swap(&team->is_busy, 1);
    if (!can_share) {
        for (Size job = 0; job < jobs; job++) {
            work(context, job, 0);
        }
        return;
    }
    team->work = work;
    team->context = context;
    team->jobs = jobs;
    atomic_swap(&team->unfinished, (long)jobs);
    atomic_swap(&team->unclaimed, (long)jobs);
    for (int i = 1; i < MIN(team->size, jobs); i++) {
        wake(&team->members[i]);
    }
    take_jobs(&team->members[0]);
    wait_until(is_finished, &team->members[0]);
    atomic_swap(&team->is_busy, 0);
}
