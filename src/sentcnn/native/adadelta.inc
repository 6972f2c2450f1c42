/* One step of Adadelta (Zeiler 2012) for the listed rows of a matrix. A row's two running averages
 * first take the decay of the steps that it sat out. */
static Status adadelta(const Adadelta *update) {
    float rho = update->rho;
    float epsilon = update->epsilon;
    float rate = update->rate;
    for (Size i = 0; i < update->gradient.rows; i++) {
        Size row = update->rows[i];
        float decay = update->decays[i];
        const float *restrict gradient = ROW(float, update->gradient, i);
        float *restrict weights = ROW(float, update->weights, row);
        float *restrict squared_gradients = ROW(float, update->squared_gradients, row);
        float *restrict squared_updates = ROW(float, update->squared_updates, row);
        for (Size j = 0; j < update->gradient.columns; j++) {
            float squared_gradient =
                rho * decay * squared_gradients[j] + (1 - rho) * gradient[j] * gradient[j];
            float squared_update = decay * squared_updates[j];
            float ratio = (squared_update + epsilon) / (squared_gradient + epsilon);
            float change = sqrtf(ratio) * gradient[j];
            squared_gradients[j] = squared_gradient;
            squared_updates[j] = rho * squared_update + (1 - rho) * change * change;
            weights[j] -= rate * change;
        }
    }
    return OK;
}
