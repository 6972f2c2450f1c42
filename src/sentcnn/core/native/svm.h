/* Training the linear term, which Python also defines in NumPy. It is bound by memory, so one plain
 * version serves every processor. K counts the columns of the weights. */
#ifndef SENTCNN_SVM_H
#define SENTCNN_SVM_H

#include "kernels.h"

/* A sparse matrix in two factors: row i is scales[i] times the sum of the units that it lists. */
typedef struct {
    Packed rows;         /* each row's units */
    const float *scales; /* [rows] */
    Packed units;        /* each unit's features */
    const float *values; /* one for each of units.ids */
} DesignMatrix;

typedef struct {
    DesignMatrix design;
    const int32_t *order; /* [visits]: the rows to visit */
    Size visits;
    Matrix signs;               /* int8 [rows, K]: +1 or -1 */
    const float *costs;         /* [rows] */
    const float *squared_norms; /* [rows] */
    Matrix duals;               /* updated [rows, K] */
    Matrix weights;             /* updated [features, K] */
    float *largest_gradient;    /* out: of the projected gradients, in magnitude */
} SvmEpoch;

void sum_squares(const DesignMatrix *design, Size features, float *squared_norms, Workspace *space);
void svm_epoch(const SvmEpoch *epoch, Workspace *space);

#endif
