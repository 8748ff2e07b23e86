//! Plain loops, compiled once for each width of vector that a CPU may have.

/// Runs `work` with the widest vectors at hand. Only what is inlined into it gains from them, so
/// the closure and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "avx512vbmi,avx512vl,avx512vpopcntdq,popcnt")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        #[target_feature(enable = "avx2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        if has!("avx2") && has!("popcnt") {
            if has!("avx512vbmi") && has!("avx512vl") && has!("avx512vpopcntdq") {
                // SAFETY: the CPU has every feature that the function enables.
                return unsafe { with_avx512(work) };
            }
            // SAFETY: as above.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
