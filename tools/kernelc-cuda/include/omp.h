// Found only where Clang has no OpenMP headers of its own.
#pragma once

extern "C" {
int omp_get_max_threads(), omp_get_num_procs(), omp_get_num_threads(), omp_get_thread_num();
int omp_in_parallel();
void omp_set_dynamic(int), omp_set_nested(int), omp_set_num_threads(int);
double omp_get_wtick(), omp_get_wtime();
}
