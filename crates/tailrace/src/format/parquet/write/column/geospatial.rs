//! Finds the bounding box and the types of geometries in Well-Known Binary (Geospatial.md, "Statistics").

use crate::format::parquet::metadata::statistics::GeospatialStatistics;

const POINT: u32 = 1;
const LINE_STRING: u32 = 2;
const POLYGON: u32 = 3;
const COLLECTION: u32 = 7;

/// Adds one value to `statistics`. `None` if it is not ISO WKB, and then they are unknown.
pub(super) fn add(
    statistics: &mut GeospatialStatistics,
    wkb: &[u8],
    is_geography: bool,
) -> Option<()> {
    let mut reader = WkbReader {
        rest: wkb,
        is_big_endian: false,
        statistics,
        is_geography,
    };
    // The members of a collection follow it, so a count of those to come stands in for recursion.
    let (code, mut members) = reader.geometry()?;
    while members > 0 {
        members = members - 1 + reader.geometry()?.1;
    }
    statistics.types.insert(code as i32);
    Some(())
}

struct WkbReader<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    statistics: &'a mut GeospatialStatistics,
    is_geography: bool,
}

impl WkbReader<'_> {
    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes: [u8; N] = self.rest.split_off(..N)?.try_into().ok()?;
        if self.is_big_endian {
            bytes.reverse();
        }
        Some(bytes)
    }

    fn count(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    /// Reads a geometry without its members. Gives its type code, and how many members follow.
    fn geometry(&mut self) -> Option<(u32, u64)> {
        let order @ (0 | 1) = self.little_endian::<1>()?[0] else {
            return None;
        };
        self.is_big_endian = order == 0;
        let code = self.count()?;
        let axes: &[usize] =
            [&[0, 1][..], &[0, 1, 2], &[0, 1, 3], &[0, 1, 2, 3]].get(code as usize / 1000)?;
        match code % 1000 {
            POINT => drop(self.point(axes)?),
            LINE_STRING => self.line(axes, false)?,
            POLYGON => (0..self.count()?).try_for_each(|_| self.line(axes, true))?,
            4..=COLLECTION => return Some((code, self.count()?.into())),
            _ => return None,
        }
        Some((code, 0))
    }

    fn point(&mut self, axes: &[usize]) -> Option<[f64; 4]> {
        let mut point = [f64::NAN; 4];
        for axis in axes {
            point[*axis] = f64::from_le_bytes(self.little_endian()?);
            self.include(*axis, [point[*axis]]);
        }
        Some(point)
    }

    fn line(&mut self, axes: &[usize], is_ring: bool) -> Option<()> {
        let mut last = None;
        for _ in 0..self.count()? {
            let point = self.point(axes)?;
            if let Some(last) = last.replace(point).filter(|_| self.is_geography) {
                self.geodesic(last, point, is_ring);
            }
        }
        Some(())
    }

    /// An edge on the globe bulges towards the pole, and may cross the antimeridian. The box may be
    /// larger than it has to be.
    fn geodesic(&mut self, [x1, y1, ..]: [f64; 4], [x2, y2, ..]: [f64; 4], is_ring: bool) {
        let across = (x1 - x2).abs();
        if across >= 170.0 {
            self.include(0, [-180.0, 180.0]);
        }
        let across = across.min((360.0 - across).abs());
        // A ring that crosses the antimeridian may enclose a pole.
        if across >= 170.0 || (is_ring && (x1 - x2).abs() >= 180.0) {
            return self.include(1, [-90.0, 90.0]);
        }
        for latitude in [y1, y2] {
            // The systems' own functions differ in the last bit, and so would the files.
            let slope = libm::tan(latitude.to_radians()) / libm::cos((across / 2.0).to_radians());
            let summit = libm::atan(slope).to_degrees();
            // The margin covers the difference between the sphere and an ellipsoid.
            self.include(1, [(summit + (summit - latitude) / 8.0).clamp(-90.0, 90.0)]);
        }
    }

    fn include<const N: usize>(&mut self, axis: usize, values: [f64; N]) {
        for value in values.into_iter().filter(|value| !value.is_nan()) {
            let (min, max) = self.statistics.ranges[axis].get_or_insert((value, value));
            // Which zero `f64::min` gives depends on the processor.
            *min = std::cmp::min_by(*min, value, f64::total_cmp);
            *max = std::cmp::max_by(*max, value, f64::total_cmp);
        }
    }
}
