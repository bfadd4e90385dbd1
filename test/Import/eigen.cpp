// Eigen's decompositions compile, or the error names the cure.
//
// REQUIRES: eigen
// RUN: not %kernelc check -isystem /usr/include/eigen3 %s 2>&1 | FileCheck %s
// RUN: %kernelc check -isystem /usr/include/eigen3 -DEIGEN_DONT_VECTORIZE %s
#include <Eigen/Eigenvalues>
#include <kc/device.h>

using Solver = Eigen::SelfAdjointEigenSolver<Eigen::Matrix3f>;

[[kc::kernel]] void least_eigenvalue(kc::DisjointSlice<float> out) {
  if (float *own = out.get_mut(kc::index_1d()))
    // CHECK: eigen.cpp:[[#@LINE+1]]:{{.*}} define EIGEN_DONT_VECTORIZE
    *own = Solver(Eigen::Matrix3f::Constant(*own)).eigenvalues()[0];
}
