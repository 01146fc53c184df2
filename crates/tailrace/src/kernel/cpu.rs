//! Decides which instructions the kernels use. No other module asks the processor.
//!
//! Each instruction set has a token type that only this module can make, so holding a token proves
//! that its instructions are safe to run. To add an instruction set, add a token that implements
//! [`Simd`](super::vector::Simd), and a variant of [`InstructionSet`].
//!
//! `TAILRACE_CPU=portable` in the environment selects the portable kernels on any processor, for
//! tests and benchmarks. The variable is read once, and other values have no effect.

use std::sync::LazyLock;

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, FastBmi2};

/// Proof that the processor has NEON.
#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon(());

/// The token for code that runs on any processor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

/// The vector instructions in use.
#[derive(Clone, Copy, Debug)]
pub(crate) enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

struct Features {
    vectors: InstructionSet,
    #[cfg(target_arch = "x86_64")]
    bmi2: Option<FastBmi2>,
}

impl Features {
    const PORTABLE: Self = Self {
        vectors: InstructionSet::Portable,
        #[cfg(target_arch = "x86_64")]
        bmi2: None,
    };

    fn name(&self) -> &'static str {
        match self.vectors {
            InstructionSet::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(_) if self.bmi2.is_some() => "avx2 bmi2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon(_) => "neon",
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Self {
        Self {
            vectors: Avx2::detect().map_or(InstructionSet::Portable, InstructionSet::Avx2),
            bmi2: FastBmi2::detect(),
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn detect() -> Self {
        match std::arch::is_aarch64_feature_detected!("neon") {
            true => Self {
                vectors: InstructionSet::Neon(Neon(())),
            },
            false => Self::PORTABLE,
        }
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fn detect() -> Self {
        Self::PORTABLE
    }
}

static FEATURES: LazyLock<Features> = LazyLock::new(|| {
    let features = match std::env::var_os("TAILRACE_CPU") {
        Some(choice) if choice == "portable" => Features::PORTABLE,
        _ => Features::detect(),
    };
    tracing::debug!(instructions = features.name(), "selected the CPU kernels");
    features
});

#[inline]
pub(crate) fn instruction_set() -> InstructionSet {
    FEATURES.vectors
}

/// Evaluates `$vector` with `$simd` bound to the processor's [`Simd`](super::vector::Simd), compiled
/// for its instructions as far as it is inlined. Where there is none, it evaluates `$portable`.
macro_rules! with_simd {
    (|$simd:ident| $vector:expr, $portable:expr) => {
        match $crate::kernel::cpu::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::cpu::InstructionSet::Avx2($simd) => {
                $crate::kernel::vector::Simd::enter(
                    $simd,
                    #[inline(always)]
                    || $vector,
                )
            }
            #[cfg(target_arch = "aarch64")]
            $crate::kernel::cpu::InstructionSet::Neon($simd) => $vector,
            $crate::kernel::cpu::InstructionSet::Portable => $portable,
        }
    };
}
pub(crate) use with_simd;

/// The same for work that takes [`Portable`] too.
macro_rules! with_best_cpu {
    (|$cpu:ident| $work:expr) => {
        $crate::kernel::cpu::with_simd!(|$cpu| $work, {
            let $cpu = $crate::kernel::cpu::Portable;
            $work
        })
    };
}
pub(crate) use with_best_cpu;

/// The token that every user of `pext` or `pdep` needs.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn fast_bmi2() -> Option<FastBmi2> {
    FEATURES.bmi2
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
#[allow(dead_code, reason = "only Avro's varints ask")]
pub(crate) fn fast_bmi2() -> Option<std::convert::Infallible> {
    None
}

/// Runs `work`, compiled once for each instruction set so that its loops are auto-vectorised. Only
/// inlined code gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    // Where all code is compiled with vectors, one copy is enough.
    if cfg!(target_arch = "aarch64") {
        return work();
    }
    with_best_cpu!(|_cpu| work())
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::x86_64::__cpuid;

    /// Proof that the processor has AVX2, BMI1, BMI2, LZCNT and POPCNT.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Avx2(());

    impl Avx2 {
        pub(super) fn detect() -> Option<Self> {
            (is_x86_feature_detected!("avx2") && has_bit_instructions()).then_some(Self(()))
        }
    }

    /// Proof that the processor has BMI1, BMI2, LZCNT and POPCNT, and that its `pext` and `pdep`
    /// are faster than portable code.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct FastBmi2(());

    impl FastBmi2 {
        #[allow(
            unused_unsafe,
            reason = "`__cpuid` is unsafe in older versions of Rust"
        )]
        pub(super) fn detect() -> Option<Self> {
            // SAFETY: every x86-64 processor has `cpuid` with these two leaves.
            let (vendor, signature) = unsafe { (__cpuid(0).ebx, __cpuid(1).eax) };
            let is_slow = has_microcoded_pext(vendor.to_le_bytes(), signature);
            (has_bit_instructions() && !is_slow).then_some(Self(()))
        }
    }

    fn has_bit_instructions() -> bool {
        is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
    }

    /// AMD's processors before Zen 3 (family 0x19), and Hygon's, take up to hundreds of cycles for
    /// `pext` and `pdep`. `vendor` is the start of the vendor's name.
    pub(super) fn has_microcoded_pext(vendor: [u8; 4], signature: u32) -> bool {
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        matches!(&vendor, b"Auth" | b"Hygo") && family < 0x19
    }
}

#[cfg(test)]
mod tests {
    #[cfg(target_arch = "x86_64")]
    #[test]
    fn pext_is_avoided_only_on_amd_and_hygon_before_zen_3() {
        let processors = [
            ("Zen 1", b"Auth", 0x0080_0f12, true),
            ("Zen 2", b"Auth", 0x0083_0f10, true),
            ("Dhyana", b"Hygo", 0x0090_0f01, true),
            ("Zen 3", b"Auth", 0x00a0_0f11, false),
            ("Zen 5", b"Auth", 0x00b0_0f21, false),
            ("Haswell", b"Genu", 0x0003_06c3, false),
        ];
        for (name, vendor, signature, is_slow) in processors {
            assert_eq!(
                super::x86::has_microcoded_pext(*vendor, signature),
                is_slow,
                "{name}"
            );
        }
    }
}
