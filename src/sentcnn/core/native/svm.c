/* Dual coordinate descent for linear SVMs with the squared hinge loss (Hsieh et al. 2008). */
#include <math.h>
#include <string.h>

#include "svm.h"

/* Loops `entry` over the features of all the units of a row. */
#define FOR_EACH_ENTRY(entry, design, row)                                               \
    for (Size at = (design).rows.bounds[row]; at < (design).rows.bounds[row + 1]; at++)  \
        for (Size entry = (design).units.bounds[(design).rows.ids[at]];                  \
             entry < (design).units.bounds[(design).rows.ids[at] + 1]; entry++)

void sum_squares(const DesignMatrix *design, Size features, float *squared_norms, Workspace *space) {
    float *dense_row = allocate(space, features * sizeof(float));
    if (space->fault) return;
    memset(dense_row, 0, features * sizeof(float));
    for (Size row = 0; row < design->rows.rows; row++) {
        FOR_EACH_ENTRY(entry, *design, row) {
            dense_row[design->units.ids[entry]] += design->values[entry];
        }
        float sum = 0;
        FOR_EACH_ENTRY(entry, *design, row) {
            float *value = &dense_row[design->units.ids[entry]];
            sum += *value * *value;
            *value = 0; /* so a repeated feature counts once, and the next row starts clean */
        }
        squared_norms[row] = sum * design->scales[row] * design->scales[row];
    }
}

/* sums [count] = a row, without its scale, times `count` columns of the weights */
static inline void dot_columns(DesignMatrix design, Size row, Matrix weights, Size first_column,
                               int count, float *sums) {
    float totals[32] = {0}; /* in registers, where `count` is a constant */
    FOR_EACH_ENTRY(entry, design, row) {
        const float *columns = ROW(float, weights, design.units.ids[entry]) + first_column;
        for (int k = 0; k < count; k++) {
            totals[k] += design.values[entry] * columns[k];
        }
    }
    for (int k = 0; k < count; k++) {
        sums[k] = totals[k];
    }
}

/* sums [K] = a row, without its scale, times the weights. The last block of columns may overlap the
 * one before it, so that every block is whole. */
static void dot_row(DesignMatrix design, Size row, Matrix weights, float *sums) {
    Size machines = weights.columns;
    Size block = machines >= 32 ? 32 : machines >= 4 ? 4 : 1;
    for (Size next = 0; next < machines; next += block) {
        Size first = MIN(next, machines - block);
        if (block == 32) {
            dot_columns(design, row, weights, first, 32, sums + first);
        } else if (block == 4) {
            dot_columns(design, row, weights, first, 4, sums + first);
        } else {
            dot_columns(design, row, weights, first, 1, sums + first);
        }
    }
}

/* weights += a row, without its scale, times changes [K], of which `moved` are not zero */
static void add_row(DesignMatrix design, Size row, const float *restrict changes, Size moved,
                    Matrix weights) {
    if (moved > 1 && moved > weights.columns / 6) {
        FOR_EACH_ENTRY(entry, design, row) {
            float *restrict columns = ROW(float, weights, design.units.ids[entry]);
            float value = design.values[entry];
            for (Size k = 0; k < weights.columns; k++) {
                columns[k] += value * changes[k];
            }
        }
        return;
    }
    /* After the first passes, a row is a support vector of only a few machines. */
    for (Size k = 0; k < weights.columns; k++) {
        if (changes[k] == 0) continue;
        FOR_EACH_ENTRY(entry, design, row) {
            ROW(float, weights, design.units.ids[entry])[k] += design.values[entry] * changes[k];
        }
    }
}

void svm_epoch(const SvmEpoch *epoch, Workspace *space) {
    Size machines = epoch->weights.columns;
    float *sums = allocate(space, machines * sizeof(float));
    float *changes = allocate(space, machines * sizeof(float));
    if (space->fault) return;
    float largest_gradient = 0;

    for (Size visit = 0; visit < epoch->visits; visit++) {
        Size row = epoch->order[visit];
        if (epoch->costs[row] <= 0) continue;
        const int8_t *signs = ROW(int8_t, epoch->signs, row);
        float *duals = ROW(float, epoch->duals, row);
        float scale = epoch->design.scales[row];
        float diagonal = 0.5f / epoch->costs[row];
        float curvature = epoch->squared_norms[row] + diagonal;

        dot_row(epoch->design, row, epoch->weights, sums);
        Size moved = 0;
        for (Size k = 0; k < machines; k++) {
            float gradient = signs[k] * scale * sums[k] - 1 + diagonal * duals[k];
            float projected = duals[k] > 0 ? gradient : MIN(gradient, 0);
            float dual = MAX(duals[k] - gradient / curvature, 0);
            largest_gradient = MAX(largest_gradient, fabsf(projected));
            changes[k] = (dual - duals[k]) * signs[k] * scale;
            moved += changes[k] != 0;
            duals[k] = dual;
        }
        add_row(epoch->design, row, changes, moved, epoch->weights);
    }
    *epoch->largest_gradient = largest_gradient;
}
