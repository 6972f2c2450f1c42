/* One step of Adadelta (Zeiler 2012) for the listed rows of a matrix. A row's two running averages
 * first take the decay of the steps that it sat out. */
#define FLOATS_IN_A_JOB 8192

static Size rows_in_a_job(const Adadelta *update) {
    return FLOATS_IN_A_JOB / (update->weights.columns + 1) + 1;
}

static void prefetch_row(const Adadelta *update, Size row) {
    for (Size j = 0; j < update->weights.columns; j += CACHE_LINE / sizeof(float)) {
        prefetch(ROW(float, update->weights, row) + j);
        prefetch(ROW(float, update->squared_gradients, row) + j);
        prefetch(ROW(float, update->squared_updates, row) + j);
    }
}

static void update_row(const Adadelta *update, Size row, const float *restrict gradient) {
    float *restrict weights = ROW(float, update->weights, row);
    float *restrict squared_gradients = ROW(float, update->squared_gradients, row);
    float *restrict squared_updates = ROW(float, update->squared_updates, row);
    float rho = (float)update->rho;
    float epsilon = update->epsilon;
    float rate = update->rate;
    float shrink = update->shrink;
    double idle_steps = (double)update->step - 1 - update->last_steps[row];
    float decay = idle_steps == 0 ? 1 : (float)pow(update->rho, idle_steps);
    update->last_steps[row] = update->step;

    for (Size j = 0; j < update->weights.columns; j++) {
        float squared_gradient =
            rho * decay * squared_gradients[j] + (1 - rho) * gradient[j] * gradient[j];
        float squared_update = decay * squared_updates[j];
        float ratio = (squared_update + epsilon) / (squared_gradient + epsilon);
        float change = sqrtf(ratio) * gradient[j];
        squared_gradients[j] = squared_gradient;
        squared_updates[j] = rho * squared_update + (1 - rho) * change * change;
        weights[j] = (weights[j] - rate * change) * shrink;
    }
}

static void update_rows(const void *context, Size job, int thread) {
    const Adadelta *update = context;
    Size first = job * rows_in_a_job(update);
    Size end = MIN(first + rows_in_a_job(update), update->gradient.rows);
    for (Size i = first; i < end; i++) {
        if (i + 1 < end && update->rows[i + 1] != update->rows[i] + 1) {
            prefetch_row(update, update->rows[i + 1]);
        }
        update_row(update, update->rows[i], ROW(float, update->gradient, i));
    }
}

static void adadelta(const Adadelta *update, Workspace *space) {
    Size jobs = DIVIDE_UP(update->gradient.rows, rows_in_a_job(update));
    run_jobs(space->team, update_rows, update, jobs);
}
