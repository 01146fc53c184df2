//! Times our Snappy and LZ4 against `snap` and `lz4_flex`, on one thread.

use std::time::Instant;

use tailrace::frontend::Blocks;

use crate::Result;

/// A compressor or a decompressor of another crate. It fills the start of a buffer, and gives how much.
type Theirs = Box<dyn FnMut(&[u8], &mut [u8]) -> Result<usize>>;

/// Prints our seconds and theirs for compressing `file` in blocks, the same for decompressing what they
/// compressed, and our bytes and theirs. Each block's best time counts.
pub(crate) fn run(codec: &str, file: &str, block_bytes: usize, runs: usize) -> Result<()> {
    let mut snappy = snap::raw::Encoder::new();
    let (ours, mut compress, mut decompress): (_, Theirs, Theirs) = match codec {
        "snappy" => (
            Blocks::SNAPPY,
            Box::new(move |from, to| Ok(snappy.compress(from, to)?)),
            Box::new(|from, to| Ok(snap::raw::Decoder::new().decompress(from, to)?)),
        ),
        "lz4" => (
            Blocks::LZ4,
            Box::new(|from, to| Ok(lz4_flex::block::compress_into(from, to)?)),
            Box::new(|from, to| Ok(lz4_flex::block::decompress_into(from, to)?)),
        ),
        _ => return Err(format!("`{codec}` is neither snappy nor lz4").into()),
    };
    let bytes = std::fs::read(file)?;
    let blocks = Vec::from_iter(bytes.chunks(block_bytes));
    let (mut out, mut buffer) = (Vec::new(), vec![0; 2 * block_bytes + 64]);
    let (mut theirs, mut our_bytes) = (Vec::new(), 0);
    for block in &blocks {
        let len = compress(block, &mut buffer)?;
        theirs.push(buffer[..len].to_vec());
        out.clear();
        ours.compress(block, &mut out)?;
        our_bytes += out.len();
        let len = decompress(&out, &mut buffer)?;
        out.clear();
        ours.decompress(&theirs[theirs.len() - 1], block.len(), &mut out)?;
        if buffer[..len] != **block || out != *block {
            return Err("a block did not come back the same".into());
        }
    }
    // A pass over all blocks lies between two runs on one, or the processor would learn its branches.
    let mut best = vec![vec![f64::INFINITY; blocks.len()]; 4];
    for way in (0..4).cycle().take(4 * runs) {
        for ((block, compressed), best) in blocks.iter().zip(&theirs).zip(&mut best[way]) {
            out.clear();
            let start = Instant::now();
            match way {
                0 => ours.compress(block, &mut out)?,
                1 => _ = compress(block, &mut buffer)?,
                2 => ours.decompress(compressed, block.len(), &mut out)?,
                _ => _ = decompress(compressed, &mut buffer)?,
            }
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    for times in best {
        println!("{}", times.iter().sum::<f64>());
    }
    println!("{our_bytes}\n{}", theirs.concat().len());
    Ok(())
}
