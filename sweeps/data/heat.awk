# Cools a rod whose ends are held at 0, and prints the temperature at its middle after a tenth of a second.
BEGIN {
    for (i = 1; i < cells; i++) u[i] = 1
    for (t = 0; t < 0.1; t += dt) {
        for (i = 1; i < cells; i++) v[i] = u[i] + k * dt * cells * cells * (u[i - 1] - 2 * u[i] + u[i + 1])
        for (i = 1; i < cells; i++) u[i] = v[i]
    }
    printf "{\"middle\": %.6f}\n", u[int(cells / 2)]
}
