/* helper: linear */
static void linear(float *out, const float *x, const float *weight, const float *bias, int rows, int size, int width) {
    for (int row = 0; row < rows; row++, x += width) {
        const float *own = weight;
        for (int unit = 0; unit < size; unit++) {
            float sum = bias[unit];
            for (int i = 0; i < width; i++) sum += *own++ * x[i];
            *out++ = sum;
        }
    }
}

/* helper: mean */
static void mean(float *out, const float *x, int rows, int width) {
    for (int i = 0; i < width; i++) {
        float sum = 0.0f;
        for (int row = 0; row < rows; row++) sum += x[row * width + i];
        out[i] = sum / (float)rows;
    }
}

/* helper: layer_norm */
static void layer_norm(float *out, const float *x, const float *gain, const float *bias, int rows, int width) {
    for (int row = 0; row < rows; row++, x += width) {
        float middle = 0.0f, spread = 0.0f;
        for (int i = 0; i < width; i++) middle += x[i];
        middle /= (float)width;
        for (int i = 0; i < width; i++) spread += (x[i] - middle) * (x[i] - middle);
        spread = 1.0f / sqrtf(spread / (float)width + 1e-5f);
        for (int i = 0; i < width; i++) *out++ = (x[i] - middle) * spread * gain[i] + bias[i];
    }
}

/* helper: attend */
/* A key whose entry in the mask is negative is passed over. */
static void attend(float *out, const float *queries, const float *keys, const float *values, const float *mask,
                   float *shares, int rows, int count, int width, int heads) {
    const int depth = width / heads;
    const float scale = 1.0f / sqrtf((float)depth);
    for (int at = 0; at < rows * width; at += depth) {
        const int head = at % width;
        float most = -FLT_MAX, total = 0.0f;
        for (int key = 0; key < count; key++) {
            float score = 0.0f;
            for (int i = 0; i < depth; i++) score += queries[at + i] * keys[key * width + head + i];
            shares[key] = mask && mask[key] < 0.0f ? -INFINITY : score * scale;
            if (shares[key] > most) most = shares[key];
        }
        for (int key = 0; key < count; key++) total += shares[key] = expf(shares[key] - most);
        for (int i = 0; i < depth; i++) {
            float sum = 0.0f;
            for (int key = 0; key < count; key++) sum += shares[key] * values[key * width + head + i];
            out[at + i] = total == 0.0f ? 0.0f : sum / total;
        }
    }
}

/* helper: gru */
static void gru(float *out, const float *state, const float *of_input, const float *of_state, int size) {
    for (int i = 0; i < size; i++) {
        const float reset = 1.0f / (1.0f + expf(-of_input[i] - of_state[i]));
        const float update = 1.0f / (1.0f + expf(-of_input[size + i] - of_state[size + i]));
        const float fresh = tanhf(of_input[2 * size + i] + reset * of_state[2 * size + i]);
        out[i] = fresh + update * (state[i] - fresh);
    }
}

/* helper: lstm */
static void lstm(float *out, const float *state, const float *of_input, const float *of_state, int size) {
    for (int i = 0; i < size; i++) {
        const float admit = 1.0f / (1.0f + expf(-of_input[i] - of_state[i]));
        const float keep = 1.0f / (1.0f + expf(-of_input[size + i] - of_state[size + i]));
        const float show = 1.0f / (1.0f + expf(-of_input[3 * size + i] - of_state[3 * size + i]));
        out[size + i] = keep * state[size + i] + admit * tanhf(of_input[2 * size + i] + of_state[2 * size + i]);
        out[i] = show * tanhf(out[size + i]);
    }
}
