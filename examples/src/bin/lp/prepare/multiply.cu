extern "C" __global__ void __launch_bounds__(BLOCK) multiply(MATRIX, const double* vector, double* results, unsigned takes_largest) {
    TILE_OR_RETURN(tile);
    double result;
    if (tile.multiply(vector, result, [=](double a, double b) { return takes_largest ? fmax(a, b) : a + b; })) results[tile.row()] = result;
}
